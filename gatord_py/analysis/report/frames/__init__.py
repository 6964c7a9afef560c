"""Work that is larger than one network: a frame, or a pipeline."""
