"""What the commands print. Every text from outside goes through `plain`."""
