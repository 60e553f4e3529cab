//! The way back from the render world, which may be on another thread and a frame behind.

use std::sync::{Arc, Mutex};

use bevy::{prelude::*, render::RenderApp};

/// A resource of both worlds.
#[derive(Resource)]
pub(super) struct Mailbox<T: Send + 'static>(Arc<Mutex<Vec<T>>>);

impl<T: Send> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send> Mailbox<T> {
    pub fn install(app: &mut App) {
        let mailbox = Self(default());
        if let Some(render_app) = app.get_sub_app_mut(RenderApp) {
            render_app.insert_resource(mailbox.clone());
        }
        app.insert_resource(mailbox);
    }

    pub fn send(&self, letter: T) {
        self.0.lock().unwrap().push(letter);
    }

    /// The oldest first.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub fn has_mail(mailbox: Option<Res<Self>>) -> bool {
        mailbox.is_some_and(|mailbox| !mailbox.0.lock().unwrap().is_empty())
    }
}
