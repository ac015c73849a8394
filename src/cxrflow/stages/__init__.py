"""One module per DVC stage: read, call, write."""

STAGES = (
    "stamp",
    "ingest",
    "validate",
    "split",
    "segment",
    "crop",
    "tune",
    "train",
    "ensemble",
    "evaluate",
    "localize",
    "agreement",
    "audit",
    "register",
    "promote",
    "report",
)
