"""Convolution in any number of axes: direct and FFT, adjoints, borders and tiles."""
