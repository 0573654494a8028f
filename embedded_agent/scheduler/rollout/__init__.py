"""What has to be placed and stopped, and in which wave."""
