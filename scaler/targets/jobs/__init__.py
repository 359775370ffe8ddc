"""The Jobs of a ScaledJob: their names and labels, the watches on them, and creating each once."""
