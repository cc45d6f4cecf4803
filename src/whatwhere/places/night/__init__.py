"""Night images turned into day by a CycleGAN (Zhu et al., 2017), as in section 3.3 of PIC-Net."""
