"""What a probe is fitted to: a model's activations, or a control's."""
