"""Small tools as plain functions: outlines, the web, a browser and image generation."""
