"""Models, concept centers, traced generation, probes and experiments. No Django."""
