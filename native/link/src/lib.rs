//! The lab's user-space links.
