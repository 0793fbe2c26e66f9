"""Config and disk in, a plan out."""
