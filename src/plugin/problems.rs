//! Errors in what users have set up. Each is logged once, and can be looked up while it lasts.

use std::mem::{Discriminant, discriminant};

use bevy::{platform::collections::HashMap, prelude::*};

use crate::SortError;

/// By the main world's entity and the name of the component that is at fault.
#[derive(Resource, Default)]
pub(super) struct Problems {
    current: HashMap<(Entity, &'static str), SortError>,
    previous: HashMap<(Entity, &'static str), SortError>,
}

/// The figures in a message may drift from frame to frame while the cause stays. A shader's text is its cause.
fn cause(error: &SortError) -> (Discriminant<SortError>, Option<&String>) {
    (discriminant(error), if let SortError::Shader(text) = error { Some(text) } else { None })
}

impl Problems {
    /// To be called in every frame in which the problem lasts.
    pub fn report(&mut self, entity: Entity, component: &'static str, error: SortError) {
        if self.previous.get(&(entity, component)).map(cause) != Some(cause(&error)) {
            error!("The `{component}` of {entity} is left out: {error}");
        }
        self.current.insert((entity, component), error);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Entity, &SortError)> {
        self.current.iter().map(|(&(entity, _), error)| (entity, error))
    }
}

pub(super) fn begin_frame(mut problems: ResMut<Problems>) {
    problems.previous = std::mem::take(&mut problems.current);
}
