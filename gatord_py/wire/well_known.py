"""Names that the protocol fixes."""

START, END = "start_of_life", "end_of_life"  # the event classes that time an entity
RUNTIME_CATEGORY = "ArmNN_Runtime"  # of Arm NN's own counters
INFERENCES_RUN = "Inferences run"

# What the preloaded library adds. A notice is a label, so that any server can read past it.
NOTICE_GUID = 0xE761746F72642D70
