"""From a model's equations to signals: transducers, the probing pulse, and any excitation."""
