"""Durable enrolment and one-to-many search (docs/gallery.md)."""
