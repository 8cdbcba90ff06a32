"""Link prediction with PyKEEN."""
