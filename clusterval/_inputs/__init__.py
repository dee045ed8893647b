"""Whatever the user passed becomes checked data and an encoded partition, once."""
