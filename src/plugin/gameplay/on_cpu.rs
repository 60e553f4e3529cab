//! An origin's order on the CPU: a search if it has a limit, and otherwise a sort.

use super::readback::Request;
use crate::{
    Order,
    key::Encoding,
    plugin::{
        keyed_id::KeyedId,
        lists::emptied,
        search::{Along, Distance, Point, Points, Score},
    },
};

pub(super) fn order_on_cpu(request: &Request, points: &Points, pairs: &mut Vec<KeyedId>) {
    let Request { ruler, position: from, order, limit, .. } = *request;
    let (count, limit) = (points.iter().len(), limit.unwrap_or(u32::MAX) as usize);
    if limit < count / 4 && from.is_finite() {
        let pairs = emptied(pairs, limit);
        match (ruler.direction(), order) {
            (None, Order::Ascending) => search(request, points, Distance::<false>(from), pairs),
            (None, Order::Descending) => search(request, points, Distance::<true>(from), pairs),
            (Some(direction), Order::Ascending) => {
                search(request, points, Along { from, direction }, pairs)
            }
            (Some(direction), Order::Descending) => {
                search(request, points, Along { from, direction: -direction }, pairs)
            }
        }
        // Otherwise the order goes on with those whose distance is NaN, which no search finds.
        if pairs.len() == limit {
            return;
        }
    }
    let others = points.iter().filter(|point| point.name != u64::from(request.own_id));
    emptied(pairs, count).extend(others.map(|point| keyed(request, point)));
    if limit < pairs.len() {
        pairs.select_nth_unstable(limit);
        pairs.truncate(limit);
        pairs.shrink_to(4 * (limit + 1));
    }
    KeyedId::sort(pairs);
}

/// `score` must round as the request's ruler does.
fn search(request: &Request, points: &Points, score: impl Score, pairs: &mut Vec<KeyedId>) {
    let is_other = (request.own_id != u32::MAX).then_some(|name| name != u64::from(request.own_id));
    let first = points.first(score, request.limit.unwrap_or(u32::MAX) as usize, is_other);
    pairs.extend(first.map(|(point, _)| keyed(request, point)));
}

#[inline]
fn keyed(request: &Request, Point { name, position }: Point) -> KeyedId {
    let distance = request.ruler.measure(position - request.position);
    let distance = if position.is_finite() { distance } else { f32::NAN };
    KeyedId::new(distance.encode(request.order), name as u32)
}
