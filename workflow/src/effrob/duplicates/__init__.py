"""Finding near-duplicates: perceptual hashes, their search, and what it found."""
