"""./dev bench: crossgrad against a copy and against its peers. docs/performance.md has the method."""
