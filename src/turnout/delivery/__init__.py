"""Backups, published pages and notifications, and the finalizer that does all three after a scheduled run."""

from turnout.delivery.finalizer import deliver, finalize, finalize_each, finalize_pending, is_finalized

__all__ = ["deliver", "finalize", "finalize_each", "finalize_pending", "is_finalized"]
