//! Where a project's dependencies are looked for, and which of them travel with its library.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::bundle::{self, Library, Resolver};
use crate::cache::Cache;
use crate::env::Env;
use crate::manifest::{Linkage, Project};
use crate::toolchain::Toolchain;

pub(super) struct Dependencies<'a> {
    pub project: &'a Project,
    pub toolchain: Option<&'a Toolchain>,
    pub env: &'a Env,
    pub cache: &'a Cache,
    /// Told of each path whose state the answer depends on, before it is read.
    pub watch: &'a dyn Fn(&Path),
}

impl Dependencies<'_> {
    /// `root`, then the libraries to bundle with it.
    pub fn closure(&self, root: Library) -> Result<Vec<Library>> {
        self.resolver(&self.project.link).closure(root)
    }

    /// Whether anything that is loaded with `root`, bundled or not, uses the shared libstdc++.
    pub fn use_shared_libstdcxx(&self, root: Library) -> bool {
        let link = BTreeMap::new();
        let resolver = Resolver { follow_opens: false, ..self.resolver(&link) };
        let all = resolver.closure(root).unwrap_or_default();
        // One that lists it and uses none of its symbols throws nothing.
        let mut versions = all.iter().skip(1).flat_map(|library| &library.elf.version_needs);
        versions.any(|(file, _)| file == "libstdc++.so.6")
    }

    fn resolver<'a>(&'a self, link: &'a BTreeMap<String, Linkage>) -> Resolver<'a> {
        let Self { cache, watch, .. } = *self;
        Resolver {
            dirs: self.dirs(),
            link,
            cache: Some(cache),
            guess: true,
            follow_opens: true,
            watch,
        }
    }

    /// The linker's folders in the linker's order, so that the file that was linked is the one
    /// that is bundled. Then the host compiler's own libraries, and the machine's.
    fn dirs(&self) -> Vec<PathBuf> {
        let project = self.project;
        let mut dirs = project.lib_dirs.clone();
        dirs.extend(self.toolchain.iter().flat_map(|toolchain| toolchain.lib_dirs.clone()));
        let words = || project.link_flags.iter().flat_map(|flag| flag.split(','));
        for (word, previous) in words().zip([""].into_iter().chain(words())) {
            let dir = word.strip_prefix("-L").or((previous == "-L").then_some(word));
            let beside = || Path::new(word).parent().filter(|_| word.contains(".so"));
            dirs.extend(
                dir.filter(|dir| !dir.is_empty()).map(Path::new).or_else(beside).map(Into::into),
            );
        }
        dirs.extend(self.env.get("LIBRARY_PATH").into_iter().flat_map(std::env::split_paths));
        let prefixes = self.toolchain.iter().flat_map(|toolchain| &toolchain.prefixes);
        dirs.extend(prefixes.flat_map(|prefix| ["lib", "lib64"].map(|lib| prefix.join(lib))));
        dirs.extend(bundle::system_dirs(self.env));
        dirs.iter().map(|dir| project.root.join(dir)).collect()
    }
}
