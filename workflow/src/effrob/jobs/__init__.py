"""What each rule does: read its inputs, write its outputs."""
