"""What a plan must hold to for models that are files of predictions."""

TOP1_CANNOT_BE_MASKED = (
    "the comparison keeps only some of the test set's classes, and a top-1 prediction cannot be "
    "masked to them, since the runner-up is unknown. Give `logits`, or leave the model out of the "
    "study with `groups`."
)
