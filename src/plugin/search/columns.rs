//! Points, laid out for measuring several at once.

use bevy::math::{Vec3, Vec4};

/// The most that a [`Window`] shows.
pub(super) const MAX_WINDOW: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Point {
    /// Unique. Of points that tie, the one with the lesser name comes first.
    pub name: u64,
    pub position: Vec3,
}

/// Each column has spare places, for a window to reach past the last point.
#[derive(Default)]
pub(super) struct Columns {
    count: usize,
    coordinates: [Vec<f32>; 3],
    names: Vec<u64>,
}

/// `N` places of the columns.
#[derive(Clone, Copy)]
pub(super) struct Window<'a, const N: usize> {
    coordinates: [&'a [f32; N]; 3],
    pub names: &'a [u64; N],
}

impl Columns {
    #[inline]
    pub fn fill(&mut self, points: impl ExactSizeIterator<Item = Point>) {
        fn fit<T: Clone + Default>(column: &mut Vec<T>, length: usize) -> &mut [T] {
            column.resize(length, T::default());
            column.shrink_to(4 * length);
            &mut column[..length]
        }
        let (length, [x, y, z]) = (points.len() + MAX_WINDOW, &mut self.coordinates);
        let (x, y, z) = (fit(x, length), fit(y, length), fit(z, length));
        let names = fit(&mut self.names, length);
        self.count = points.fold(0, move |index, point| {
            [x[index], y[index], z[index]] = point.position.into();
            names[index] = point.name;
            index + 1
        });
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Point {
        self.window::<1>(index).get(0)
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Point> {
        let [x, y, z] = &self.coordinates;
        let rows = self.names[..self.count].iter().zip(x).zip(y).zip(z);
        rows.map(|(((&name, &x), &y), &z)| Point { name, position: Vec3::new(x, y, z) })
    }

    #[inline(always)]
    pub fn window<const N: usize>(&self, start: usize) -> Window<'_, N> {
        #[inline(always)]
        fn part<T, const N: usize>(column: &[T], start: usize) -> &[T; N] {
            column[start..start + N].as_array().expect("N places")
        }
        let [x, y, z] = &self.coordinates;
        let coordinates = [part(x, start), part(y, start), part(z, start)];
        Window { coordinates, names: part(&self.names, start) }
    }
}

impl<const N: usize> Window<'_, N> {
    #[inline(always)]
    pub fn get(self, lane: usize) -> Point {
        let [x, y, z] = self.coordinates;
        Point { name: self.names[lane], position: Vec3::new(x[lane], y[lane], z[lane]) }
    }

    /// The coordinates of the four points from `4 * quad` on, by axis.
    #[inline(always)]
    pub fn quad(self, quad: usize) -> [Vec4; 3] {
        let four = |axis: usize| Vec4::from_slice(&self.coordinates[axis][4 * quad..]);
        [four(0), four(1), four(2)]
    }
}
