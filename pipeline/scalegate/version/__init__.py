"""What one version holds, and how it works under today's config."""
