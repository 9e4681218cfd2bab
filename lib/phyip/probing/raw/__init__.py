"""The raw-input control: the model's inputs, laid out as if they were a layer's activations."""
