// Draws the scene's points as lit discs with WebGL 2.

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec4 disc;    // centre and radius
layout(location = 1) in vec4 normal;  // w marks an outer wall
layout(location = 2) in vec3 color;
uniform mat3 camera;
uniform vec3 target, clipScale;
uniform float pixelsPerUnit, cut, seeThrough;
out vec3 shade;
out vec2 slope;
void main() {
  vec3 n = camera * normal.xyz;
  bool hidden = disc.z > cut || (normal.w * seeThrough > 0.5 && n.z < 0.0);
  if (n.z < 0.0) n = -n;
  shade = color * (0.56 + 0.5 * max(dot(n, vec3(-0.38, 0.46, 0.8)), 0.0));
  slope = vec2(n.x, -n.y) / max(n.z, 0.3);
  gl_Position = hidden ? vec4(2, 2, 2, 1) : vec4(camera * (disc.xyz - target) * clipScale, 1);
  gl_PointSize = clamp(1.8 * disc.w * pixelsPerUnit, 1.5, 48.0);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 shade;
in vec2 slope;
out vec4 pixel;
void main() {
  vec2 offset = 2.0 * gl_PointCoord - 1.0;
  if (length(vec3(offset, dot(offset, slope))) > 1.0) discard;
  pixel = vec4(shade, 1);
}`;

function decode(text, ArrayType) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new ArrayType(bytes.buffer);
}

// Returns null in a browser without WebGL 2.
function createPoints(canvas, scene) {
  const gl = canvas.getContext("webgl2");
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [type, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.enable(gl.DEPTH_TEST);
  const uniform = (name) => gl.getUniformLocation(program, name);

  const buffers = [gl.createBuffer(), gl.createBuffer(), gl.createBuffer()];
  function upload(location, values, size, type) {
    gl.bindBuffer(gl.ARRAY_BUFFER, buffers[location]);
    gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, type, type !== gl.FLOAT, 0, 0);
  }
  upload(0, decode(scene.discs, Float32Array), 4, gl.FLOAT);
  upload(1, decode(scene.normals, Int8Array), 4, gl.BYTE);
  const colors = decode(scene.colors, Uint8Array);
  const owners = decode(scene.owners, Int32Array);

  return {
    count: owners.length,

    // tints has an [r, g, b] or null for each outline.
    paint(tints) {
      const painted = colors.slice();
      owners.forEach((owner, point) => {
        if (owner < 0 || !tints[owner]) return;
        for (let c = 0; c < 3; c++) painted[3 * point + c] += scene.tint * (tints[owner][c] - colors[3 * point + c]);
      });
      upload(2, painted, 3, gl.UNSIGNED_BYTE);
    },

    draw({ axes, target, scale, depth, cut, seeThrough }) {
      const pixels = scale * devicePixelRatio;
      gl.viewport(0, 0, canvas.width, canvas.height);
      gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
      gl.uniformMatrix3fv(uniform("camera"), true, axes.flat());
      gl.uniform3fv(uniform("target"), target);
      gl.uniform3f(uniform("clipScale"), (2 * pixels) / canvas.width, (2 * pixels) / canvas.height, -1 / depth);
      gl.uniform1f(uniform("pixelsPerUnit"), pixels);
      gl.uniform1f(uniform("cut"), cut);
      gl.uniform1f(uniform("seeThrough"), Number(seeThrough));
      gl.drawArrays(gl.POINTS, 0, owners.length);
    },
  };
}
