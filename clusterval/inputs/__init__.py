"""Whatever the user passed becomes checked points and an encoded partition, once."""
