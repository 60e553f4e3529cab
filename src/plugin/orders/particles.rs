//! A view's order of particles. `kernels/particles/keys.wgsl` says how emitters with their own key join it.

use bevy::prelude::*;

use super::{custom_keys::CustomKeys, placement::Placements};
use crate::plugin::{
    engine::{Engine, GpuOrder, KernelName, Mirror, OrderSpec, Recording},
    sources::{
        cameras::View,
        particles::{Lengths, Particles},
    },
    status::Status,
};

const KEYS: KernelName = KernelName::new("kernels/particles/keys.wgsl");

#[derive(Default)]
pub(crate) struct ViewParticles {
    pub order: GpuOrder,
    /// Whether some emitter is missing from it while a kernel compiles.
    pub is_incomplete: bool,
    own_key_order: GpuOrder,
    pub placements: Placements,
    custom_keys: CustomKeys,
}

fn own_key_spec(lengths: Lengths) -> Option<OrderSpec> {
    (lengths.own_key > 0).then_some(OrderSpec::new(KEYS.flag("OWN_KEYS", true), lengths.own_key))
}

fn shared_spec(lengths: Lengths, is_presorted: bool) -> OrderSpec {
    OrderSpec { is_presorted, ..OrderSpec::new(KEYS, lengths.all) }
}

/// For the hidden emitters, whether or not there is a camera.
pub(super) fn warm_up(mut engine: If<ResMut<Engine>>, mut particles: ResMut<Particles>) {
    particles.roster.lengths_to_warm.take_if(|&mut lengths| warm(&mut engine, lengths).is_ok());
}

fn warm(engine: &mut Engine, lengths: Lengths) -> Status {
    shared_spec(lengths, false).warm(engine)?;
    if let Some(own_keys) = own_key_spec(lengths) {
        own_keys.warm(engine)?;
        shared_spec(lengths, true).warm(engine)?;
    }
    Ok(())
}

impl ViewParticles {
    pub(super) fn prepare(
        &mut self,
        engine: &mut Engine,
        view: &View,
        particles: &Particles,
    ) -> Status {
        if !particles.is_gathered || view.flat.is_some_and(|it| !it.draws_particles) {
            *self = default();
            return Ok(());
        }
        self.placements.prepare(engine, particles, view);
        let lengths = particles.roster.lengths;
        match lengths.own_key {
            0 => self.custom_keys = default(),
            _ => self.custom_keys.prepare(engine, view, particles),
        }
        let with_own_keys = own_key_spec(lengths).map(|own_keys| {
            self.own_key_order.prepare(engine, own_keys)?;
            self.order.prepare(engine, shared_spec(lengths, true))
        });
        self.is_incomplete = matches!(with_own_keys, Some(Err(_)));
        // While the kernels for own keys compile, the other emitters go on without those.
        if with_own_keys != Some(Ok(())) {
            self.own_key_order = default();
            self.order.prepare(engine, shared_spec(lengths, false))?;
        }
        with_own_keys.unwrap_or(Ok(()))
    }

    /// Before [`record`](Self::record).
    pub fn record_key_functions<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        particles: &'a Particles,
    ) {
        if self.own_key_order.ready().is_some() {
            self.custom_keys.record(recording, particles);
        }
    }

    pub fn record<'a>(
        &'a self,
        recording: &mut Recording<'a>,
        viewpoint: &'a Mirror,
        particles: &'a Particles,
    ) {
        let shared = || {
            vec![
                ("view", viewpoint.binding()),
                ("placements", self.placements.binding()),
                ("transforms", particles.transforms.binding()),
                ("owners", particles.owners.binding()),
                ("spheres", particles.spheres.binding()),
            ]
        };
        let own_key_order = self.own_key_order.ready();
        if let Some(order) = own_key_order {
            let own =
                [("looks", particles.looks.binding()), ("custom_keys", self.custom_keys.binding())];
            order.record(recording, || [shared(), own.into()].concat());
        }
        let presorted =
            own_key_order.map(|it| it.named(["presorted_keys", "presorted_ids", "presorted_args"]));
        self.order.record(recording, || {
            shared().into_iter().chain(presorted.into_iter().flatten()).collect()
        });
    }
}
