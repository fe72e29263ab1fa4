"""When scheduled tasks fall due, and how cron is told to start them."""
