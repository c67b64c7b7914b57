"""The speed of kerncheck beside its peers. docs/performance.md has the method."""
