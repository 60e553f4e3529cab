//! Lists that are refilled every frame.

/// Empties a list, and lets go of memory far beyond `room` elements.
pub(super) fn emptied<T>(list: &mut Vec<T>, room: usize) -> &mut Vec<T> {
    list.clear();
    list.shrink_to(4 * room);
    list
}
