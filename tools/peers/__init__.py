"""./dev bench times crossgrad against a copy and its peers. docs/performance.md describes the method."""
