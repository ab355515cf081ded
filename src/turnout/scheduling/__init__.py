"""Unattended starts (cron schedules and webhooks), and the retention of old runs."""
