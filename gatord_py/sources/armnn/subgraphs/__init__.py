"""The subgraphs of a TFLite interpreter, which the library sends as networks with a description in their labels."""
