"""Small functions with no subject: resizing, tiling, devices and threads."""
