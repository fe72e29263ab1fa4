"""Notes as files: refs, frontmatter, sections and the bundles that hold them."""
