from .figures import save_figure as save_figure
from .mosaics import mosaic as mosaic
from .overviews import overview as overview
from .restoration import comparison as comparison
