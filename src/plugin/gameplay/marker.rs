//! A component type as a value that scenes can hold.

use std::any::{TypeId, type_name};

use bevy::{ecs::component::ComponentId, prelude::*, reflect::TypeRegistry};

use crate::SortError;

#[derive(Clone, Debug, Reflect)]
#[reflect(Clone)]
#[type_path = "bevy_gpu_sort::plugin::gameplay::marker"]
pub(super) struct Marker {
    /// Its reflected type path if it has one, and otherwise the compiler's name for it.
    name: String,
    /// Known unless the marker came through reflection. It counts only while it fits the name, since
    /// reflection can change that alone.
    #[reflect(ignore)]
    ty: Option<Type>,
}

#[derive(Clone, Copy, Debug)]
struct Type {
    id: TypeId,
    name: &'static str,
    register: fn(&mut World) -> ComponentId,
}

impl Marker {
    pub fn of<M: Component>() -> Self {
        let ty = Type {
            id: TypeId::of::<M>(),
            name: type_name::<M>(),
            register: World::register_component::<M>,
        };
        Self { name: ty.name.into(), ty: Some(ty) }
    }

    /// The two names differ for a type that is declared in a function or has its path pinned.
    pub fn take_name_from(&mut self, registry: &TypeRegistry) {
        if let Some(ty) = self.ty.as_mut().filter(|ty| ty.name == self.name)
            && let Some(info) = registry.get_type_info(ty.id)
        {
            ty.name = info.type_path();
            ty.name.clone_into(&mut self.name);
        }
    }

    pub fn find(&self, world: &mut World) -> Result<ComponentId, SortError> {
        if let Some(ty) = self.ty.filter(|ty| ty.name == self.name) {
            return Ok((ty.register)(world));
        }
        let reflected = world.get_resource::<AppTypeRegistry>().and_then(|registry| {
            registry.read().get_with_type_path(&self.name)?.data::<ReflectComponent>().cloned()
        });
        reflected.map(|component| component.register_component(world)).ok_or_else(|| {
            SortError::BadSetup(format!(
                "it asks for entities with `{}`, which is unknown here; give that type \
                 `#[reflect(Component)]` and register it",
                self.name
            ))
        })
    }
}
