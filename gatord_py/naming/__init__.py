"""What the names in a stream say: of a layer, and of the release of Arm NN that sent it."""
