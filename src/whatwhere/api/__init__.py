"""The jobs that join packages."""
