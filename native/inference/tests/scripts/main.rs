//! The inference, from packets in to rows out. One program, so that it is linked once.

mod both_ends;
mod connections;
mod downstream;
mod measures;
mod model;
mod offloads;
mod script;
mod sender;
