//! No file of the crate imports itself by way of others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

type Module = Vec<String>;

/// By module, the paths that it imports from the crate, each with whether it is exported again.
struct Imports(BTreeMap<Module, Vec<(Module, bool)>>);

/// The paths in the tree of a `use`.
fn expand(tree: &str) -> Vec<Module> {
    let (mut paths, mut prefixes, mut path) = (Vec::new(), vec![Vec::new()], Vec::new());
    for token in tree
        .replace("::", " ")
        .replace('{', " { ")
        .replace('}', " , } ")
        .replace(',', " , ")
        .split_whitespace()
        .chain([","])
    {
        match token {
            "{" => prefixes.push(std::mem::take(&mut path)),
            "}" => drop(prefixes.pop()),
            "," if !path.is_empty() => {
                paths.push([prefixes.concat(), std::mem::take(&mut path)].concat())
            }
            "," => {}
            name => path.push(name.to_owned()),
        }
    }
    paths
}

impl Imports {
    fn read(&mut self, path: &Path, module: Module) {
        if path.is_dir() {
            for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
                let name = entry.file_stem().unwrap().to_str().unwrap().to_owned();
                let child = Some(name).filter(|name| name != "mod" && name != "lib");
                self.read(&entry, module.iter().cloned().chain(child).collect());
            }
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = format!("\n{}", fs::read_to_string(path).unwrap());
            let text = text.replace("#[cfg(test)]\nmod ", "");
            let mut imports = Vec::new();
            for start in ["\nuse ", "\npub use ", "\npub(crate) use ", "\npub(super) use "] {
                for path in text
                    .split(start)
                    .skip(1)
                    .flat_map(|rest| expand(rest.split(';').next().unwrap()))
                {
                    let mut absolute = module.clone();
                    for name in path {
                        match name.as_str() {
                            "crate" => absolute.clear(),
                            "super" => drop(absolute.pop()),
                            "self" => {}
                            _ => absolute.push(name),
                        }
                    }
                    imports.push((absolute, start != "\nuse "));
                }
            }
            let children =
                text.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';'));
            imports.extend(children.map(|child| ([&module[..], &[child.into()]].concat(), false)));
            self.0.insert(module, imports);
        }
    }

    /// The module that defines what `path` names. Another crate's items pass for the importer's own.
    fn home<'a>(&'a self, path: &'a [String]) -> &'a [String] {
        let length =
            (0..=path.len()).rfind(|&length| self.0.contains_key(&path[..length])).unwrap();
        let is_export = |(import, is_public): &&(Module, bool)| {
            *is_public && import.last() == path.get(length) && import != path
        };
        self.0[&path[..length]]
            .iter()
            .find(is_export)
            .map_or(&path[..length], |(import, _)| self.home(import))
    }

    /// What is left after taking away, again and again, the modules that import none of the others.
    fn in_or_above_circles(&self) -> Vec<String> {
        let mut left: BTreeSet<&[String]> = self.0.keys().map(Vec::as_slice).collect();
        let is_free = |module: &&&[String], left: &BTreeSet<_>| {
            let mut homes = self.0[**module].iter().map(|(path, _)| self.home(path));
            homes.all(|home| home == **module || !left.contains(home))
        };
        while let Some(&free) = left.iter().find(|module| is_free(module, &left)) {
            left.remove(free);
        }
        left.into_iter().map(|module| module.join("::")).collect()
    }
}

#[test]
fn imports_run_one_way() {
    let mut imports = Imports(BTreeMap::new());
    imports.read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new());
    assert_eq!(imports.in_or_above_circles(), [""; 0]);

    let backwards = (expand("GpuSortPlugin").remove(0), false);
    imports.0.get_mut(&expand("plugin::engine::order")[0]).unwrap().push(backwards);
    assert!(imports.in_or_above_circles().contains(&"plugin::orders::view".into()));
}
