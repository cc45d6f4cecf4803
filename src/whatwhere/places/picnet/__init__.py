"""PIC-Net (Lu et al., 2020): a place's descriptor, learnt from its image and its point cloud."""
