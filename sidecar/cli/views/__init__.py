"""Each kind of result, as text for a person. A module here has the views for its namesake in `sidecar.api`."""
