//! Fits a 2D view's layers and the keys within them into the 32 bits by which particles are sorted.

use crate::plugin::{ruler::PINNED_BACK, sources::cameras::Place};

/// Only the layers that have emitters count, so one costs no bits, and three cost two.
#[derive(Default)]
pub(crate) struct Layers {
    /// In ascending order.
    all: Vec<u32>,
}

impl Layers {
    pub fn new(layers: impl Iterator<Item = u32>) -> Self {
        let mut all = Vec::from_iter(layers);
        all.sort_unstable();
        all.dedup();
        Self { all }
    }

    /// How many of a key's last bits make room for its layer.
    pub fn shift(&self) -> u32 {
        if self.all.len() > 1 { self.all.len().ilog2() + 1 } else { 0 }
    }

    /// Where a layer's keys start. As without layers, the lowest keys are left to grouped emitters.
    pub fn start(&self, layer: u32) -> u32 {
        let number = self.all.partition_point(|&it| it < layer) as u64 + 1;
        match self.shift() {
            0 => 0,
            shift => (number << (32 - shift)).try_into().unwrap_or(u32::MAX),
        }
    }

    /// What lies between the emitters' layers gets a key between theirs.
    pub fn key(&self, Place { layer, key }: Place) -> u32 {
        match self.all.binary_search(&layer) {
            _ if self.all.is_empty() => key,
            Ok(_) => self.start(layer) + (key.max(PINNED_BACK) >> self.shift()),
            Err(after) if after == self.all.len() => u32::MAX,
            Err(after) => self.key(Place { layer: self.all[after], key: 0 }),
        }
    }
}

#[test]
fn keys_keep_the_order_of_places() {
    for count in 1..10 {
        let layers = Layers::new((0..count).map(|number| 2 * number + 1));
        let within =
            |layer| [0, 0x7f00_0000, 0xff7f_ffff].map(|key| layers.key(Place { layer, key }));
        let keys = Vec::from_iter((0..=2 * count).map(within));
        assert!(keys.as_flattened().is_sorted() && keys[0][0] >= PINNED_BACK);
        assert!(keys.iter().skip(1).step_by(2).all(|[a, b, c]| a < b && b < c));
    }
}
