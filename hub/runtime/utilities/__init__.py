"""What tools and commands call that needs no agent: outlines, the web, a browser and image generation."""
