"""Change each frame of a video, and keep its timing, rotation, sound and tags."""
