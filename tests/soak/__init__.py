"""./dev soak: gateways and brokers under load and faults, watched by checking clients."""
