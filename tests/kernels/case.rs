//! One sort, and its right result by the standard library's stable sort.

use std::{cmp::Ordering, ops::Range};

use bevy_gpu_sort::{
    Order, SortKey, SortSpec, cpu,
    gpu::{PreparedSort, SortBuffers},
};
use fastrand::Rng;

use crate::engines::Engine;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyType {
    U32,
    I32,
    F32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    None,
    Given,
    Indices,
}

#[derive(Clone, Copy, Debug)]
pub enum Count {
    All,
    Cpu(u32),
    Gpu(u32),
}

#[derive(Clone, Debug)]
pub struct Options {
    pub key: KeyType,
    pub values: Values,
    pub order: Order,
    pub bits: Range<u32>,
    pub count: Count,
}

pub const PAIRS: Options = Options {
    key: KeyType::U32,
    values: Values::Given,
    order: Order::Ascending,
    bits: 0..32,
    count: Count::All,
};

#[derive(Clone, PartialEq)]
pub struct Data {
    pub keys: Vec<u32>,
    pub values: Vec<u32>,
}

pub struct Case {
    options: Options,
    input: Data,
    pub expected: Data,
}

/// Keys with every bit set with a chance of one in `2^rarity`, so with more ties as that grows.
pub fn random_keys(rng: &mut Rng, length: u32, rarity: u32) -> Vec<u32> {
    (0..length).map(|_| (0..rarity).fold(u32::MAX, |key, _| key & rng.u32(..))).collect()
}

impl Options {
    fn compare(&self, a: u32, b: u32) -> Ordering {
        let directed = |ordering: Ordering| match self.order {
            Order::Ascending => ordering,
            Order::Descending => ordering.reverse(),
        };
        // A key's distance from the least key of its type, cut down to the bit range.
        let bits = |key: u32| {
            let magnitude = i64::from(key << 1 >> 1);
            let from_least = match self.key {
                KeyType::U32 => i64::from(key),
                KeyType::I32 => i64::from(key as i32) + (1 << 31),
                KeyType::F32 if f32::from_bits(key).is_nan() => match self.order {
                    Order::Ascending => u32::MAX.into(),
                    Order::Descending => 0,
                },
                KeyType::F32 => (1 << 31) + magnitude * f32::from_bits(key).signum() as i64,
            };
            from_least % (1 << self.bits.end) / (1 << self.bits.start)
        };
        match self.key {
            _ if self.bits != (0..32) => directed(bits(a).cmp(&bits(b))),
            KeyType::U32 => directed(a.cmp(&b)),
            KeyType::I32 => directed((a as i32).cmp(&(b as i32))),
            KeyType::F32 => {
                let (a, b) = (f32::from_bits(a), f32::from_bits(b));
                a.partial_cmp(&b).map_or(a.is_nan().cmp(&b.is_nan()), directed)
            }
        }
    }

    fn sorted_length(&self, capacity: usize) -> usize {
        match self.count {
            Count::All => capacity,
            Count::Cpu(count) | Count::Gpu(count) => capacity.min(count as usize),
        }
    }
}

impl Case {
    pub fn new(options: Options, keys: Vec<u32>) -> Self {
        let values =
            (0..keys.len() as u32).map(|index| index.wrapping_mul(0x9e37_79b1) ^ 77).collect();
        let input = Data { keys, values };
        let mut order: Vec<usize> = (0..options.sorted_length(input.keys.len())).collect();
        order.sort_by(|&a, &b| options.compare(input.keys[a], input.keys[b]));
        let mut expected = input.clone();
        for (place, index) in order.into_iter().enumerate() {
            expected.keys[place] = input.keys[index];
            match options.values {
                Values::None => {}
                Values::Given => expected.values[place] = input.values[index],
                Values::Indices => expected.values[place] = index as u32,
            }
        }
        Self { options, input, expected }
    }

    fn spec_of<K: SortKey>(&self) -> SortSpec {
        let new = match self.options.values {
            Values::None => SortSpec::keys::<K>,
            Values::Given => SortSpec::pairs::<K>,
            Values::Indices => SortSpec::indices::<K>,
        };
        new(self.input.keys.len() as u32).order(self.options.order).bits(self.options.bits.clone())
    }

    pub fn prepare(&self, engine: &Engine) -> (PreparedSort, [wgpu::Buffer; 2]) {
        let spec = match self.options.key {
            KeyType::U32 => self.spec_of::<u32>(),
            KeyType::I32 => self.spec_of::<i32>(),
            KeyType::F32 => self.spec_of::<f32>(),
        };
        let [keys, values] =
            [&self.input.keys, &self.input.values].map(|data| engine.gpu.upload(data));
        let mut buffers = SortBuffers::new(&keys);
        if self.options.values != Values::None {
            buffers = buffers.values(&values);
        }
        let counter;
        if let Count::Gpu(count) = self.options.count {
            // Past the first offset at which a buffer can be bound.
            let mut words = [1; 100];
            words[70] = count;
            counter = engine.gpu.upload(&words);
            buffers = buffers.count(&counter, 70);
        }
        (engine.sorter.prepare(&spec, buffers).unwrap(), [keys, values])
    }

    pub fn run(&self, engine: &Engine) -> Data {
        let (sort, buffers) = self.prepare(engine);
        engine.gpu.run(|encoder| {
            let pass = &mut encoder.begin_compute_pass(&Default::default());
            match self.options.count {
                Count::Cpu(count) => sort.record_first(pass, count).unwrap(),
                _ => sort.record(pass),
            }
        });
        let [keys, values] = buffers.map(|buffer| engine.gpu.download(&buffer));
        Data { keys, values }
    }

    fn run_on_cpu<K: SortKey>(&self) -> Data {
        let mut data = self.input.clone();
        let length = self.options.sorted_length(data.keys.len());
        let keys: &mut [K] = bytemuck::cast_slice_mut(&mut data.keys[..length]);
        match self.options.values {
            Values::None => cpu::sort(&self.spec_of::<K>(), keys),
            _ => cpu::sort_by_key(&self.spec_of::<K>(), keys, &mut data.values[..length]),
        }
        .unwrap();
        data
    }

    /// Checks the result on each of `engines`, and on the CPU.
    #[track_caller]
    pub fn check<'a>(&self, engines: impl IntoIterator<Item = &'a Engine>) {
        let on_cpu = match self.options.key {
            KeyType::U32 => self.run_on_cpu::<u32>(),
            KeyType::I32 => self.run_on_cpu::<i32>(),
            KeyType::F32 => self.run_on_cpu::<f32>(),
        };
        self.assert_right("cpu", &on_cpu);
        for engine in engines {
            self.assert_right(engine.name, &self.run(engine));
        }
    }

    #[track_caller]
    pub fn assert_right(&self, engine: &str, actual: &Data) {
        let length = self.input.keys.len();
        let pair = |data: &Data, place: usize| (data.keys[place], data.values[place]);
        if let Some(place) =
            (0..length).find(|&place| pair(actual, place) != pair(&self.expected, place))
        {
            panic!(
                "{engine}, {length} elements, {:?}: place {place} has {:x?}, not {:x?}",
                self.options,
                pair(actual, place),
                pair(&self.expected, place),
            );
        }
    }
}
