"""Files that come from, or go to, other people and programs: archives, .apc folders and attachments."""
