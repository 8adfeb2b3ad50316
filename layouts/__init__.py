"""Pages, components and figures: data in, picture out."""
