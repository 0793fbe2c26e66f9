"""The corruptions of Hendrycks and Dietterich (ICLR 2019), and how a suite's members are named."""

ALEXNET_ERRORS = {
    "gaussian_noise": 88.6428,
    "shot_noise": 89.4468,
    "impulse_noise": 92.2640,
    "defocus_blur": 81.9880,
    "glass_blur": 82.6268,
    "motion_blur": 78.5948,
    "zoom_blur": 79.8360,
    "snow": 86.6816,
    "frost": 82.6572,
    "fog": 81.9324,
    "brightness": 56.4592,
    "contrast": 85.3204,
    "elastic_transform": 64.6056,
    "pixelate": 71.7840,
    "jpeg_compression": 60.6500,
}
"""AlexNet's top-1 error on ImageNet-C's files in percent, averaged over the five severities."""
CORRUPTIONS = tuple(ALEXNET_ERRORS)
EXTRA_CORRUPTIONS = ("speckle_noise", "gaussian_blur", "spatter", "saturate")
"""Published for validation. They are no part of mCE."""
SEVERITIES = (1, 2, 3, 4, 5)


def member_name(suite: str, corruption: str, severity: int) -> str:
    return f"{suite}:{corruption}:{severity}"
