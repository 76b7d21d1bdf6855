import pytest
from skimage import data


@pytest.fixture(scope="session")
def grey():
    return data.camera()[60:220, 160:320].astype(float)


@pytest.fixture(scope="session")
def rgb():
    return data.astronaut()[30:158, 150:278].astype(float)
