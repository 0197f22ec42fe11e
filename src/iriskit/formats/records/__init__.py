"""ISO/IEC 19794-6 iris image records."""
