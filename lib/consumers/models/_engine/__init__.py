"""What makes the networks fast. Nothing here changes what they compute."""
