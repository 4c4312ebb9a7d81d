//! Builds the dashboard's WASM and stylesheet, so that plain `cargo build` gives one binary with everything in it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "dashboard")]
    if let Err(cause) = dashboard::build() {
        println!("cargo::error={}", cause.to_string().replace('\n', " "));
    }
}

#[cfg(feature = "dashboard")]
mod dashboard {
    use std::error::Error;
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::io::Write;
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{env, fs};

    use brotli::enc::BrotliEncoderParams;
    use flate2::Compression;
    use flate2::write::GzEncoder;

    type Result<T> = std::result::Result<T, Box<dyn Error>>;

    const TARGET: &str = "wasm32-unknown-unknown";
    const INPUTS: [&str; 8] = [
        "app/src",
        "app/Cargo.toml",
        "crates/engine/src",
        "crates/engine/Cargo.toml",
        "Cargo.toml",
        "Cargo.lock",
        "style",
        "public",
    ];
    /// What the outer build sets for the server, and which would be wrong for the WASM.
    const OUTER_VARIABLES: [&str; 5] =
        ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "CARGO_BUILD_TARGET"];

    pub fn build() -> Result<()> {
        let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
        let out = PathBuf::from(env::var("OUT_DIR")?);
        for input in INPUTS {
            println!("cargo::rerun-if-changed=../{input}");
        }
        println!("cargo::rerun-if-env-changed=WEIR_SKIP_WASM");
        let is_release = env::var("PROFILE")? == "release";
        let skips_wasm = !is_release && env::var_os("WEIR_SKIP_WASM").is_some();
        let Bound { script, wasm } =
            if skips_wasm { Bound::default() } else { bind(&compile(&root, &out, is_release)?, &out)? };

        let icon = fs::read(root.join("public/icon.svg"))?;
        let assets =
            [("weir.js", script), ("weir_bg.wasm", wasm), ("weir.css", stylesheet(&root)?), ("icon.svg", icon)];
        for (name, bytes) in &assets {
            fs::write(out.join(format!("{name}.gz")), gzip(bytes, is_release)?)?;
            fs::write(out.join(format!("{name}.br")), brotli(bytes, is_release)?)?;
        }
        let mut hasher = DefaultHasher::new();
        assets.hash(&mut hasher);
        println!("cargo::rustc-env=WEIR_ASSETS=assets/{:016x}", hasher.finish());
        Ok(())
    }

    fn gzip(bytes: &[u8], is_release: bool) -> Result<Vec<u8>> {
        let mut packed = GzEncoder::new(Vec::new(), if is_release { Compression::best() } else { Compression::fast() });
        packed.write_all(bytes)?;
        Ok(packed.finish()?)
    }

    fn brotli(mut bytes: &[u8], is_release: bool) -> Result<Vec<u8>> {
        let quality = if is_release { 11 } else { 1 };
        let mut packed = Vec::new();
        brotli::BrotliCompress(&mut bytes, &mut packed, &BrotliEncoderParams { quality, ..Default::default() })?;
        Ok(packed)
    }

    fn compile(root: &Path, out: &Path, is_release: bool) -> Result<PathBuf> {
        let libraries =
            Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
        if !Path::new(String::from_utf8(libraries.stdout)?.trim()).exists() {
            return Err(format!("the dashboard needs Rust's WASM target: run `rustup target add {TARGET}`").into());
        }
        // The outer build holds the lock on its own directory. This one, beside it, outlives any one OUT_DIR.
        let directory = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target directory")?.join("wasm");
        let profile = if is_release { "wasm-release" } else { "wasm-debug" };
        let mut cargo = Command::new(env::var("CARGO")?);
        cargo.current_dir(root).env("CARGO_TARGET_DIR", &directory).env("CARGO_BUILD_BUILD_DIR", &directory);
        cargo.args(["rustc", "--locked", "-p", "weir-app", "--lib", "--crate-type", "cdylib", "--features", "hydrate"]);
        cargo.args(["--target", TARGET, "--profile", profile]);
        for name in OUTER_VARIABLES {
            cargo.env_remove(name);
        }
        if !cargo.status()?.success() {
            // Cargo shows what a build script printed only if it exits with a failure.
            std::process::exit(1);
        }
        Ok(directory.join(TARGET).join(profile).join("weir_app.wasm"))
    }

    /// The script that loads the WASM, and the WASM as that script expects it.
    #[derive(Default)]
    struct Bound {
        script: Vec<u8>,
        wasm: Vec<u8>,
    }

    fn bind(compiled: &Path, out: &Path) -> Result<Bound> {
        let script = out.join("weir.js");
        let wasm = out.join("weir_bg.wasm");
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        if modified(&wasm) <= modified(compiled) {
            let mut binder = wasm_bindgen_cli_support::Bindgen::new();
            binder.input_path(compiled).out_name("weir").web(true)?.typescript(false).omit_default_module_path(false);
            binder.remove_name_section(true).remove_producers_section(true).generate(out)?;
        }
        Ok(Bound { script: fs::read(script)?, wasm: fs::read(wasm)? })
    }

    /// The files of style/, joined in order of name.
    fn stylesheet(root: &Path) -> Result<Vec<u8>> {
        let mut files = fs::read_dir(root.join("style"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.retain(|path| path.extension().is_some_and(|extension| extension == "css"));
        files.sort();
        Ok(files.iter().map(fs::read).collect::<std::io::Result<Vec<_>>>()?.concat())
    }
}
